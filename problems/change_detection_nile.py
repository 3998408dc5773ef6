"""When did the Nile's flow fall?

Source: the annual flow at Aswan, 1871-1970, as studied by Cobb (1978). The data come with statsmodels.
The detector is given the first 20 years as its reference, and then sees one year at a time.

Expected: a fall, placed between 1898 and 1899.
"""

from statsmodels.datasets import nile

import ssvm_cvx as sv

data = nile.load_pandas().data
reference, stream = data[:20], data[20:]

detector = sv.ChangeDetector(sv.samples(reference.volume), sv.features.linear(), run_length=1000, random_state=0)
alarm = detector.run(stream.volume)

first_low, noticed = (int(stream.year.iloc[index]) for index in (alarm.change_point, alarm.time))
print(f"The flow changed by {alarm.direction[0]:+.0f} (10^8 m^3 a year) after {first_low - 1}, noticed in {noticed}.")

assert first_low == 1899
assert alarm.direction[0] < 0

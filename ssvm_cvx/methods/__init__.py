"""How each program is solved and bracketed. A method proposes points, and says what any points prove."""

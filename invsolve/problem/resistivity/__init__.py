"""A resistivity survey: its readings, its electrodes and the ground they stand on, and its errors."""

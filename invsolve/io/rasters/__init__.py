"""One reader for each format of field file. `invsolve.io.fields` chooses among them."""

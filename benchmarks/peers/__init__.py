"""invsolve beside other packages, on the same work at the same tolerance. Needs `pip install '.[peers]'`."""

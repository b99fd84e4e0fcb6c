"""One file for each public function that runs a problem."""

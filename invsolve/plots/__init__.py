"""Figures. They are drawn without pyplot, so they need no display and leave no global state."""

MOST_EXPERIMENTS = 2  # the first ones, whose u a whole figure may show

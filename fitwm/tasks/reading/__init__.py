"""From a table to checked trials: what every task's input goes through."""

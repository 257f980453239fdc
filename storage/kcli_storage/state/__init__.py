"""What a log remembers: producers, transactions, leader epochs and bounds."""

"""What a simulated head pod answers in Ray's place."""

"""The phases of an update, which are the same for every kind. There is no Pulumi in them."""

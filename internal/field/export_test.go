package field

// TraitsOf returns the traits of h.
func TraitsOf(h List) Traits { return h.traits }

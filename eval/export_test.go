package eval

// UseGlobalRegistry keeps a test away from the real one.
func (e *Evaluator) UseGlobalRegistry(url string) { e.globalRegistry = url }

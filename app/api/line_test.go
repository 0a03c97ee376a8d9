package api

func (l *line) waiting() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

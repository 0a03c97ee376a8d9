package sandbox

import "bytes"

// Tail is a writer that keeps the last Max bytes, so that a command's output
// costs the same memory however long it is.
type Tail struct {
	Max   int
	buf   []byte
	total int64
}

func (t *Tail) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	if len(t.buf) > 2*t.Max {
		kept := copy(t.buf, t.Bytes())
		t.buf = t.buf[:kept]
	}
	t.buf = append(t.buf, p[max(0, len(p)-t.Max):]...)
	return len(p), nil
}

// Remove takes every occurrence of text out of what is kept.
func (t *Tail) Remove(text string) {
	if text == "" {
		return
	}
	dropped := t.Dropped()
	t.buf = bytes.ReplaceAll(t.Bytes(), []byte(text), nil)
	t.total = dropped + int64(len(t.buf))
}

// Bytes returns what is kept. It is valid until the next write.
func (t *Tail) Bytes() []byte { return t.buf[max(0, len(t.buf)-t.Max):] }

func (t *Tail) String() string { return string(t.Bytes()) }

// Dropped is how many bytes came before those that are kept.
func (t *Tail) Dropped() int64 { return t.total - int64(len(t.Bytes())) }

package quotas

import "sync"

// registry has what the goroutines of this process know of one another, for as long as any needs it.
// Another spelling of a path counts as another process, which the kernel's locks keep apart.
type registry[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*registered[V]
}

type registered[V any] struct {
	value V
	users int
}

// use returns the key's value, which create makes if nobody is using one. done must be called once.
func (r *registry[K, V]) use(key K, create func() V) (_ V, done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := r.entries[key]
	if entry == nil {
		if r.entries == nil {
			r.entries = map[K]*registered[V]{}
		}
		entry = &registered[V]{value: create()}
		r.entries[key] = entry
	}
	entry.users++
	return entry.value, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		entry.users--
		if entry.users == 0 {
			delete(r.entries, key)
		}
	}
}

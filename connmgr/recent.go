package connmgr

// recent is a map that keeps the keys used last: at least half of limit, and at
// most all of it. When its newer half is full, the older half is dropped.
type recent[K comparable, V any] struct {
	limit        int
	newer, older map[K]V
}

func (r *recent[K, V]) get(key K) (V, bool) {
	value, ok := r.newer[key]
	if ok {
		return value, true
	}
	if value, ok = r.older[key]; ok {
		r.put(key, value)
	}
	return value, ok
}

func (r *recent[K, V]) put(key K, value V) {
	r.delete(key)
	if r.newer == nil || len(r.newer) >= r.limit/2 {
		r.older, r.newer = r.newer, map[K]V{}
	}
	r.newer[key] = value
}

func (r *recent[K, V]) delete(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}

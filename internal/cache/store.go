// Package cache holds the rules of HTTP caching (RFC 9111 and RFC 5861), and the
// responses that they let a client keep. It does no I/O, reads no clock and takes
// no lock.
package cache

import "container/list"

// Store holds entries within a number of bytes, and drops the least recently used.
type Store struct {
	maxBytes, bytes int64
	resources       map[Key]*resource
	recent          list.List // of *Entry, the latest first
}

// resource is the entries of one URL.
type resource struct {
	vary    []string // as the latest of them has it
	entries map[Variant]*list.Element
}

// NewStore returns an empty Store.
func NewStore(maxBytes int64) *Store {
	return &Store{maxBytes: maxBytes, resources: make(map[Key]*resource)}
}

// Find returns the entry that q may be given, fresh or not, or nil. It also
// returns the variant that an answer to q is likely to have.
func (s *Store) Find(q *Query) (*Entry, Variant) {
	r := s.resources[q.Key]
	if r == nil || !q.canSelect(r.vary) {
		return nil, q.variant(nil, false)
	}
	own := q.variant(r.vary, false)
	found := r.entries[own.forAll()]
	if own.owned && !q.hidden {
		if mine := r.entries[own]; mine != nil && (found == nil || entryAt(mine).asked.After(entryAt(found).asked)) {
			found = mine
		}
	}
	if found == nil {
		return nil, own
	}
	s.recent.MoveToFront(found)
	return entryAt(found), entryAt(found).variant
}

func entryAt(place *list.Element) *Entry { return place.Value.(*Entry) }

// Put adds e, unless it is too large or a later request has been answered first.
func (s *Store) Put(e *Entry) {
	if rival := s.placeOf(e); rival != nil {
		if entryAt(rival).asked.After(e.asked) {
			return
		}
		s.remove(rival)
	}
	if e.size() > s.maxBytes {
		return
	}
	for s.bytes += e.size(); s.bytes > s.maxBytes; {
		s.remove(s.recent.Back())
	}
	r := s.resources[e.key]
	if r == nil {
		r = &resource{entries: make(map[Variant]*list.Element, 1)}
		s.resources[e.key] = r
	}
	r.vary, r.entries[e.variant] = e.vary, s.recent.PushFront(e)
}

// Remove drops e, if it is still there.
func (s *Store) Remove(e *Entry) {
	if place := s.placeOf(e); place != nil && entryAt(place) == e {
		s.remove(place)
	}
}

// Invalidate drops every entry of a URL, whoever it is for.
func (s *Store) Invalidate(key Key) {
	if r := s.resources[key]; r != nil {
		for _, place := range r.entries {
			s.remove(place)
		}
	}
}

func (s *Store) placeOf(e *Entry) *list.Element {
	if r := s.resources[e.key]; r != nil {
		return r.entries[e.variant]
	}
	return nil
}

func (s *Store) remove(place *list.Element) {
	e := entryAt(place)
	s.recent.Remove(place)
	s.bytes -= e.size()
	r := s.resources[e.key]
	delete(r.entries, e.variant)
	if len(r.entries) == 0 {
		delete(s.resources, e.key)
	}
}

// Package mapwalk ranges over a map a little at a time, so that whoever holds the
// map's lock can let go of it in between.
package mapwalk

import "reflect"

// Keys is a range statement that can be left and taken up again. The map may change
// between calls, though not during one. A key that is there throughout comes exactly
// once, and one that is added meanwhile may or may not come.
type Keys struct {
	iter *reflect.MapIter
	key  uint64
}

// Of starts a walk.
func Of[V any](m map[uint64]V) *Keys { return &Keys{iter: reflect.ValueOf(m).MapRange()} }

// Next returns another key, in no order, or false from the end on.
func (k *Keys) Next() (uint64, bool) {
	if k.iter == nil || !k.iter.Next() {
		k.iter = nil
		return 0, false
	}
	reflect.ValueOf(&k.key).Elem().SetIterKey(k.iter)
	return k.key, true
}

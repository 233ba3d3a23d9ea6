// Package mapwalk ranges over a map a little at a time, so that whoever holds the
// map's lock can let go of it in between.
package mapwalk

import "reflect"

// Keys is a range statement that can be left and taken up again. The map may change
// between calls, though not during one. A key that is there throughout comes exactly
// once, and one that is added meanwhile may or may not come.
type Keys struct {
	iters []*reflect.MapIter
	key   uint64
}

// Of starts a walk of the maps, one after another.
func Of[V any](maps ...map[uint64]V) *Keys {
	k := &Keys{}
	for _, m := range maps {
		k.iters = append(k.iters, reflect.ValueOf(m).MapRange())
	}
	return k
}

// Next returns another key, in no order, or false from the end on.
func (k *Keys) Next() (uint64, bool) {
	for len(k.iters) > 0 && !k.iters[0].Next() {
		k.iters[0], k.iters = nil, k.iters[1:]
	}
	if len(k.iters) == 0 {
		return 0, false
	}
	reflect.ValueOf(&k.key).Elem().SetIterKey(k.iters[0])
	return k.key, true
}

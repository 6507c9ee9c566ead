package main

import "fmt"

const multiGetKeys = 256

// A multiGetter is a store that looks up many keys in one call. A value is nil for an absent key.
type multiGetter interface {
	MultiGet(keys [][]byte) ([][]byte, error)
}

// multiGet returns a lookup of many keys, which are either all present or all absent.
func (c *client) multiGet(m multiGetter, present bool) operation {
	keys, indexes := make([][]byte, multiGetKeys), make([]uint64, multiGetKeys)
	for i := range keys {
		keys[i] = c.data.newKey()
	}
	set := c.data.setAbsentKey
	if present {
		set = c.data.setKey
	}
	return func() error {
		for i, key := range keys {
			indexes[i] = c.draw(c.data.Keys - 1)
			set(key, indexes[i])
		}
		values, err := m.MultiGet(keys)
		for i, value := range values {
			if present && !c.data.isValue(value, indexes[i], 0) || !present && value != nil {
				return fmt.Errorf("%w: MultiGet of key %x", errWrongAnswer, keys[i])
			}
		}
		return err
	}
}

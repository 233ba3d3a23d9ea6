package sqs

import (
	"strconv"
	"testing"
)

func TestTheCacheOfLabelsStaysWithinItsBound(t *testing.T) {
	var c labelCache
	for i := range 100_000 {
		c.put(queue(strconv.Itoa(i)), labels{delayLabel: "5", sizeLabel: ""})
	}
	size := 0
	for key, value := range c.values {
		size += key.size(value)
	}
	if size != c.bytes || size > maxCacheBytes || size < maxCacheBytes/2 {
		t.Errorf("it holds %d bytes, and counts %d", size, c.bytes)
	}
}

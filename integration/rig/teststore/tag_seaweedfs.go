//go:build seaweedfs

package teststore

const taggedSeaweed = true

// Package version names the release that is running.
package version

import "runtime/debug"

// release is set by a release build, with -ldflags "-X <this package>.release=v1.2.3".
var release string

// String returns the release, or else the version that the Go tool stamped on the binary.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

//go:build !unix

package reader

import "io/fs"

// identify returns what all the names of a file have in common.
func identify(in Input, _ fs.FileInfo) identity { return identifyByName(in) }

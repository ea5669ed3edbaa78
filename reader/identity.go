package reader

import (
	"fmt"
	"path/filepath"
	"reflect"
)

// identity tells whether two inputs are the same file.
type identity struct {
	device, inode uint64
	fsys, name    string
}

func identifyByName(in Input) identity {
	if in.fsys != nil {
		// Not every fs.FS can be compared with ==.
		verb := "%#v"
		if kind := reflect.TypeOf(in.fsys).Kind(); kind == reflect.Map || kind == reflect.Pointer {
			verb = "%p"
		}
		return identity{fsys: fmt.Sprintf(verb, in.fsys), name: in.name}
	}
	name := in.name
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	if abs, err := filepath.Abs(name); err == nil {
		name = abs
	}
	return identity{name: name}
}

package source

import (
	"cmp"
	"path"
	"strconv"
	"strings"
)

// NameMessage returns a message id for the nth answer of f, counting from 1, in
// a format whose answers do not say which message they are about. It is the
// user's choice, or the file's name if that has a digit and so could be an id,
// or else the file's path. Later answers get a number, to keep them apart.
func NameMessage(f *File, opts Options, n int) string {
	id := cmp.Or(GivenID(f.Path, opts), f.Path)
	if n > 1 {
		id += "#" + strconv.Itoa(n)
	}
	return id
}

// GivenID returns the message id that the user or a file's name gives, or "".
func GivenID(file string, opts Options) string {
	stem, _, _ := strings.Cut(path.Base(strings.ReplaceAll(file, `\`, "/")), ".")
	if opts.MessageID == "" && strings.ContainsAny(stem, "0123456789") {
		return stem
	}
	return opts.MessageID
}

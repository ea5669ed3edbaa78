package reader

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Input is something to read: a file, a folder, an archive or a pipe.
type Input struct {
	name string
	node string
	fsys fs.FS
	r    io.Reader
}

// Path returns the file, folder or named pipe at p.
func Path(p string) Input { return Input{name: p} }

// Reader returns the bytes of r, which messages call name. If r can seek and
// read at an offset, it is read like a file, from its current position.
// Otherwise it is live. It is never closed.
func Reader(name string, r io.Reader) Input { return Input{name: name, r: r} }

// FS returns the file or folder of fsys with the given name; "." is all of it.
func FS(fsys fs.FS, name string) Input { return Input{name: name, fsys: fsys} }

// As returns the input with node as the name of every node in it.
func (in Input) As(node string) Input {
	in.node = node
	return in
}

// String returns the input's name.
func (in Input) String() string { return in.name }

// Live reports whether the input is a pipe, a terminal or another stream that
// may pause, and that [Options.Stop] ends.
func (in Input) Live() bool {
	if in.r != nil {
		return sectionOf(in.r) == nil
	}
	info, err := in.stat()
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func (in Input) stat() (fs.FileInfo, error) {
	if in.fsys != nil {
		return fs.Stat(in.fsys, in.name)
	}
	return os.Stat(in.name)
}

func (in Input) open() (fs.File, error) {
	if in.fsys != nil {
		return in.fsys.Open(in.name)
	}
	return os.Open(in.name)
}

// children lists a folder in name order. With an error, it returns those it could.
func (in Input) children() (children []Input, err error) {
	var entries []fs.DirEntry
	join := filepath.Join
	if in.fsys != nil {
		entries, err = fs.ReadDir(in.fsys, in.name)
		join = path.Join
	} else {
		entries, err = os.ReadDir(in.name)
	}
	for _, entry := range entries {
		children = append(children, Input{name: join(in.name, entry.Name()), node: in.node, fsys: in.fsys})
	}
	return children, err
}

// sectionOf returns the rest of r for random access, or nil if r has none.
func sectionOf(r io.Reader) *io.SectionReader {
	if f, ok := r.(fs.File); ok {
		// A terminal accepts a seek on some systems.
		if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
			return nil
		}
	}
	s, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	start, err := s.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, err := s.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	if _, err := s.Seek(start, io.SeekStart); err != nil {
		return nil
	}
	return io.NewSectionReader(s, start, end-start)
}

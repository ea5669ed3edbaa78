package reader

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// tolerate reports what went wrong with one file of many, and returns only an
// error that must end the whole run.
func (w *walker) tolerate(name string, err error) error {
	if err == nil {
		return nil
	}
	if fatal(err) {
		return located(name, err)
	}
	if w.cause == nil {
		w.cause = located(name, err)
	}
	p := &tracefmt.Problem{File: name, Err: err}
	if errors.Is(err, tracefmt.ErrFormat) || errors.Is(err, ErrEmpty) {
		p.Err, p.Notice = fmt.Errorf("passed over: %w", err), true
	} else {
		name = filepath.ToSlash(name)
		w.incomplete[path.Join(path.Dir(name), rotationOf(plainName(name)).stem)] = true
	}
	w.report(p)
	return nil
}

var errNameless = errors.New("passed over: it names no message, and so could count twice beside the other traces; give --message-id, or name the file after the id")

// passOverNameless drops the files about an unknown message, if a file of many messages may hold the same.
func (w *walker) passOverNameless() {
	bulk := map[string]bool{}
	for _, f := range w.files {
		if f.format != nil && f.format.Nameless == nil {
			bulk[f.format.Source.Cluster] = true
		}
	}
	w.files = slices.DeleteFunc(w.files, func(f *file) bool {
		drop := f.nameless && bulk[f.format.Source.Cluster]
		if drop {
			w.report(&tracefmt.Problem{File: f.name, Err: errNameless, Notice: true})
		}
		return drop
	})
}

// lost is tolerate for damage that may have cost an archive whole files.
func (w *walker) lost(archive string, err error) error {
	w.incomplete[path.Clean(filepath.ToSlash(archive))] = true
	return w.tolerate(archive, err)
}

func fatal(err error) bool {
	return errors.Is(err, tracefmt.ErrLimit) || errors.Is(err, errSpill) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// located puts the file's name in front of err, unless it starts with one.
func located(name string, err error) error {
	if _, ok := err.(*tracefmt.Problem); ok { //nolint:errorlint // only the outermost is at the start
		return err
	}
	return &tracefmt.Problem{File: name, Err: err}
}

// gaps tells for each file of a chain whether others may be missing before it.
func (s *session) gaps(files []*file) []bool {
	ages := make([]int, len(files))
	for i, f := range files {
		ages[i] = f.rotation.age
	}
	// Only a hole in the numbers is a sign, as brokers differ in which way they count.
	distinct := slices.Compact(slices.Sorted(slices.Values(ages)))
	hole := distinct[len(distinct)-1]-distinct[0] >= len(distinct)
	gaps := make([]bool, len(files))
	for i := 1; i < len(gaps); i++ {
		gaps[i] = hole && max(ages[i]-ages[i-1], ages[i-1]-ages[i]) > 1 || s.lostSibling(files[i])
	}
	return gaps
}

func (s *session) lostSibling(f *file) bool {
	for name := path.Join(f.folder(), f.rotation.stem); name != path.Dir(name); name = path.Dir(name) {
		if s.incomplete[name] {
			return true
		}
	}
	return false
}

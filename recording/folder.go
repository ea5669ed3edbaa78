package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/msgtrace/msgtrace/tracefmt"
)

// A recording's files are its name and these.
const (
	traceSuffix   = ".trace"
	partialSuffix = ".trace.partial" // while it runs, and after a crash
	stopSuffix    = ".stop"          // another process asks it to stop
)

// A partial file that its recorder has not touched for this long was left by a crash.
const abandonedAfter = 20 * flushEvery

// headerSize is as much of a partial file as is read to list it.
const headerSize = 1 << 20

// Folder holds one node's recordings, each as NAME.trace. It is safe for
// concurrent use, and several processes may use one folder.
type Folder struct {
	dir string

	mu        sync.Mutex
	recorders map[string]*Recorder // started here, and running or cancelled
}

// NewFolder returns the recordings in dir, which Start creates if need be.
func NewFolder(dir string) *Folder { return &Folder{dir: dir, recorders: map[string]*Recorder{}} }

func (f *Folder) path(name, suffix string) string { return filepath.Join(f.dir, name+suffix) }

// Start schedules a recording, or begins it if its start has come. The end must
// be in the future, and a name that is taken gives an error that wraps fs.ErrExist.
//
// source describes this node, and needs only its Node. Nodes whose flows must not
// be paired need different Clusters. Set the trait ShowsCloses if the end of
// every connection will be recorded as a Closed event.
func (f *Folder) Start(d Definition, source tracefmt.Source) (*Recorder, error) {
	r, err := newRecorder(d, source)
	if err != nil {
		return nil, err
	}
	file, err := createPartial(f.path(d.Name, ""))
	if err == nil {
		err = r.start(file)
	}
	if err != nil {
		return nil, fmt.Errorf("recording %s: %w", d.Name, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.recorders, func(_ string, r *Recorder) bool { return r.State() == tracefmt.Completed })
	f.recorders[d.Name] = r
	return r, nil
}

// Entry describes one recording of a Folder.
type Entry struct {
	tracefmt.Recording
	Node string
	Path string // of its file; a cancelled recording has none
	Size int64
	// Err says why the recording was cancelled, or what is wrong with its file.
	Err error
}

// ErrInterrupted is the Err of a recording whose process died. It is listed as
// Completed, and its partial file holds all but its last second.
var ErrInterrupted = errors.New("the recorder was interrupted")

// List returns the recordings by name. A cancelled recording leaves no file, so
// only the Folder that started it lists it.
func (f *Folder) List() ([]Entry, error) {
	files, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f.mu.Lock()
	names := slices.Collect(maps.Keys(f.recorders))
	f.mu.Unlock()
	for _, file := range files {
		if name, _, _ := strings.Cut(file.Name(), "."); checkName(name) == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var entries []Entry
	for _, name := range slices.Compact(names) {
		if e, err := f.Get(name); err == nil {
			entries = append(entries, e)
		} else if !errors.Is(err, fs.ErrNotExist) {
			entries = append(entries, Entry{Recording: tracefmt.Recording{Name: name}, Err: err})
		}
	}
	return entries, nil
}

// Get describes one recording. If there is none, the error wraps fs.ErrNotExist.
// A file that no recorder wrote is not a recording.
func (f *Folder) Get(name string) (Entry, error) {
	if err := checkName(name); err != nil {
		return Entry{}, err
	}
	// The partial file comes first, since it may be renamed at any moment.
	for _, suffix := range []string{partialSuffix, traceSuffix} {
		if e, err := readEntry(f.path(name, suffix)); !errors.Is(err, fs.ErrNotExist) {
			e.Name = name
			return e, err
		}
	}
	if r := f.recorder(name); r != nil && r.State() == tracefmt.Cancelled {
		e := Entry{Recording: r.selector.Recording, Node: r.source.Node, Err: r.err}
		e.State = tracefmt.Cancelled
		return e, nil
	}
	return Entry{}, fmt.Errorf("recording %s in %s: %w", name, f.dir, fs.ErrNotExist)
}

func (f *Folder) recorder(name string) *Recorder {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.recorders[name]
}

func readEntry(path string) (Entry, error) {
	stat, err := os.Stat(path)
	if err != nil || !stat.Mode().IsRegular() {
		return Entry{}, cmp.Or(err, fs.ErrNotExist)
	}
	e := Entry{Path: path, Size: stat.Size()}
	partial := strings.HasSuffix(path, partialSuffix)
	size := e.Size
	if partial {
		size = min(size, headerSize)
	}
	switch info, err := readInfo(path, size); {
	case err != nil && !errors.Is(err, tracefmt.ErrFormat):
		return Entry{}, err
	case info.Recording != nil && len(info.Sources) > 0:
		e.Recording, e.Node = *info.Recording, info.Sources[0].Node
	case !partial: // a partial file may have no header yet
		return Entry{}, fs.ErrNotExist
	}
	if partial && time.Since(stat.ModTime()) > abandonedAfter {
		e.State, e.Err = tracefmt.Completed, ErrInterrupted
	} else if partial {
		e.State = runningState(&e.Recording)
	}
	return e, nil
}

func readInfo(path string, size int64) (tracefmt.Info, error) {
	file, err := os.Open(path)
	if err != nil {
		return tracefmt.Info{}, err
	}
	defer file.Close()
	trace, err := tracefmt.OpenFile(file, size, tracefmt.DecodeOptions{Name: path})
	if err != nil {
		return tracefmt.Info{}, err
	}
	return trace.Info(), nil
}

// Stop completes a recording, in whichever process it runs, and waits for its
// file. Stopping one that has ended does nothing.
func (f *Folder) Stop(ctx context.Context, name string) error {
	if r := f.recorder(name); r != nil {
		r.stop()
	}
	for asked := false; ; asked = true {
		e, err := f.Get(name)
		if err != nil || e.State != tracefmt.Scheduled && e.State != tracefmt.Active {
			return err
		}
		if !asked {
			if err := os.WriteFile(f.path(name, stopSuffix), nil, filePermissions); err != nil {
				return err
			}
			defer os.Remove(f.path(name, stopSuffix))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(flushEvery / 25):
		}
	}
}

// Delete stops a recording and removes its file, which frees its name.
func (f *Folder) Delete(ctx context.Context, name string) error {
	if err := f.Stop(ctx, name); err != nil {
		return err
	}
	e, err := f.Get(name)
	if err == nil && e.Path != "" {
		err = os.Remove(e.Path)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.recorders, name)
	return err
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// trial is the running of one row. After its first error, its methods do
// nothing, so that a row reads as a plain list of steps.
type trial struct {
	*bench
	err error
}

// missing is the error for a tool that this machine lacks.
type missing string

func (m missing) Error() string { return string(m) }

func (t *trial) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// command is a program and its arguments.
type command []string

var errTooSlow = errors.New("stopped at its time limit")

// job is a pipeline to time.
type job struct {
	round  int // tells apart the jobs that are to be measured again
	stages []command
	runs   int  // unless 0, instead of the -runs flag
	keep   bool // save what it prints
	// ownClock says that the last thing it prints is the seconds that it took.
	ownClock bool
	cores    int           // unless 0, how many a Go program may use
	limit    time.Duration // unless 0, a run that takes longer ends with errTooSlow
}

// figure is what a job cost.
type figure struct {
	wall   time.Duration
	memory int64  // peak resident bytes, added up over a pipeline; 0 if unknown
	output string // the file that holds what it printed, if that was kept
}

func (f figure) String() string {
	took := fmt.Sprintf("%.2f s", f.wall.Seconds())
	if f.wall < time.Second/10 {
		took = fmt.Sprintf("%.1f ms", f.wall.Seconds()*1000)
	}
	if f.memory == 0 {
		return took
	}
	return took + ", " + megabytes(f.memory)
}

// over returns how many times as long f took as g.
func (f figure) over(g figure) float64 { return f.wall.Seconds() / g.wall.Seconds() }

// orFaster returns the faster of f and g, or g if f is not measured.
func (f figure) orFaster(g figure) figure {
	if f.wall == 0 || g.wall < f.wall {
		return g
	}
	return f
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f MB", float64(n)/1e6) }

// time measures a pipeline and discards what it prints.
func (t *trial) time(stages ...command) figure { return t.measure(job{stages: stages}) }

// measure returns the fastest run of j. A job that several rows share runs for the first only.
func (t *trial) measure(j job) figure {
	key := fmt.Sprint(j)
	best, known := t.figures[key]
	if known || t.err != nil {
		return best
	}
	output := os.DevNull
	if j.keep || j.ownClock {
		output = filepath.Join(t.out, fmt.Sprintf("%d.txt", len(t.figures)))
	}
	for range cmp.Or(j.runs, t.runs) {
		f, err := runPipeline(j, output)
		if err == nil && j.ownClock {
			f.wall, err = printedTime(output)
		}
		if t.fail(err); err != nil {
			return figure{}
		}
		best = best.orFaster(f)
	}
	t.figures[key] = best
	return best
}

// once runs a command that prepares something.
func (t *trial) once(c command) { t.measure(job{stages: []command{c}, runs: 1}) }

func printedTime(file string) (time.Duration, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	text = bytes.TrimSpace(text)
	return time.ParseDuration(string(text[bytes.LastIndexByte(text, '\n')+1:]) + "s")
}

func runPipeline(j job, output string) (figure, error) {
	sink, err := os.Create(output)
	if err != nil {
		return figure{}, err
	}
	defer sink.Close()
	ctx := context.Background()
	if j.limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.limit, errTooSlow)
		defer cancel()
	}
	began := time.Now()
	started, err := startPipeline(ctx, j, sink)
	f := figure{output: output}
	for _, cmd := range started {
		if failure := cmd.Wait(); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w\n%.2000s", cmd, failure, cmd.Stderr))
		}
		f.memory += peakMemory(cmd.ProcessState)
	}
	f.wall = time.Since(began)
	return f, cmp.Or(context.Cause(ctx), err)
}

// startPipeline starts the last stage first, so that whatever it did start ends
// by itself if a stage cannot.
func startPipeline(ctx context.Context, j job, sink *os.File) (started []*exec.Cmd, err error) {
	for i, stage := range slices.Backward(j.stages) {
		cmd := exec.CommandContext(ctx, stage[0], stage[1:]...)
		if j.cores > 0 {
			cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", j.cores))
		}
		cmd.Stdout, cmd.Stderr = sink, new(strings.Builder)
		if i > 0 {
			var source *os.File
			if source, sink, err = os.Pipe(); err != nil {
				return started, err
			}
			defer source.Close()
			defer sink.Close()
			cmd.Stdin = source
		}
		if err := cmd.Start(); err != nil {
			return started, err
		}
		started = append(started, cmd)
	}
	return started, nil
}

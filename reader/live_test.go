package reader_test

import (
	"compress/gzip"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/msgtrace/msgtrace/reader"
)

// These run on synctest's clock, which also fails them if a goroutine is left behind.

func TestLiveLinesArriveOneByOne(t *testing.T) {
	for name, wrap := range map[string]func(io.Writer) func([]byte){
		"plain": func(w io.Writer) func([]byte) { return func(p []byte) { must(w.Write(p)) } },
		"gzip": func(w io.Writer) func([]byte) {
			z := gzip.NewWriter(w)
			return func(p []byte) {
				must(z.Write(p))
				check(z.Flush())
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			defer w.Close()
			write, next := wrap(w), make(chan int)
			defer close(next)
			go func() {
				write([]byte("\n"))
				time.Sleep(time.Minute)
				write(brokerLog(0, 0))
				for second := range next {
					write(brokerLog(second, second))
				}
			}()
			in := reader.Reader("stdin", r)
			s := must(reader.Open(t.Context(), reader.Options{}, in))[0]
			for second := range 3 {
				if second > 0 {
					next <- second
				}
				if b := must(s.Next()); b.Len() != 1 || b.Time[0].UTC().Unix() != int64(epoch+second) {
					t.Errorf("%s: second %d came as %v", name, second, b.Time)
				}
			}
			if check(s.Close()); !in.Live() || file("f", nil).Live() {
				t.Error("only a pipe is live")
			}
		})
	}
}

func TestStopEndsLiveInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer w.Close()
		stop := make(chan struct{})
		go func() {
			// A steady trickle has no pause at which to detect the format.
			for second := range 100 {
				must(w.Write(brokerLog(second, second)))
				time.Sleep(10 * time.Millisecond)
			}
			close(stop)
			time.Sleep(10 * time.Millisecond)
			must(w.Write(brokerLog(100, 100)))
		}()
		start := time.Now()
		s := must(reader.Open(t.Context(), reader.Options{Stop: stop}, reader.Reader("stdin", r)))[0]
		defer s.Close()
		if waited := time.Since(start); waited > time.Second/2 {
			t.Errorf("Open waited %v", waited)
		}
		var res result
		res.drain(s)
		res.wantClean(t, "stdin 0-100")
	})
}

func TestStopBeforeAnyInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer w.Close()
		stop := make(chan struct{})
		close(stop)
		if _, err := reader.Open(t.Context(), reader.Options{Stop: stop}, reader.Reader("stdin", r)); !errors.Is(err, reader.ErrEmpty) {
			t.Errorf("got %v", err)
		}
	})
}

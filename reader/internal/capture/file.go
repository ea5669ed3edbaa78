package capture

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/msgtrace/msgtrace/tracefmt"
)

const readBytes = 128 << 10

var errFrameSize = fmt.Errorf("a frame's length is %w of %d MiB", tracefmt.ErrLimit, maxFrame>>20)

// frames is a pcap or pcapng reader.
type frames struct {
	gopacket.ZeroCopyPacketDataSource
	// describe returns the link type and clock of an interface.
	describe func(iface int) (layers.LinkType, gopacket.TimestampResolution)
}

func openFrames(in *bufio.Reader) (frames, error) {
	if head, _ := in.Peek(4); isPcap(head) {
		f, err := pcapgo.NewReader(in)
		if err != nil {
			return frames{}, err
		}
		f.SetSnaplen(maxFrame) // the file's own figure may be too low or absurd
		return frames{f, func(int) (layers.LinkType, gopacket.TimestampResolution) {
			return f.LinkType(), f.Resolution()
		}}, nil
	}
	f, err := pcapgo.NewNgReader(in, pcapgo.NgReaderOptions{WantMixedLinkType: true})
	return frames{f, func(i int) (layers.LinkType, gopacket.TimestampResolution) {
		iface, _ := f.Interface(i) // a frame of an unknown interface is not returned
		return iface.LinkType, iface.Resolution()
	}}, err
}

// readFile reads r.file as far as it can, and reports why it could go no further.
func (r *reader) readFile() {
	in := &input{r: r}
	number, err := r.readFrames(in)
	switch {
	case err == nil, errors.Is(in.err, context.Canceled):
		return
	case in.err != nil && !errors.Is(in.err, io.EOF):
		err = in.err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("the capture is cut short: %w", io.ErrUnexpectedEOF)
	default:
		err = fmt.Errorf("%w: %w; the rest of the file was not read", tracefmt.ErrCorrupt, err)
	}
	r.tally.damaged = true
	r.out.Problem(&r.file, number, err)
}

// readFrames returns the number of the frame at which it stopped.
func (r *reader) readFrames(in *input) (number int64, err error) {
	f, err := openFrames(bufio.NewReaderSize(in, readBytes))
	if err != nil {
		return 1, err
	}
	var link layers.LinkType
	var s segment
	for number, iface := int64(1), -1; ; number++ {
		data, info, err := f.ZeroCopyReadPacketData()
		switch {
		case errors.Is(err, io.EOF) && info.CaptureLength == 0:
			return number, nil
		case err != nil:
			return number, err
		case info.Length == 0:
			return number, errors.New("a frame has no length")
		}
		// A new section of a pcapng file numbers its interfaces anew.
		if info.InterfaceIndex != iface || len(info.AncillaryData) > 0 && info.AncillaryData[0] != link {
			iface = info.InterfaceIndex
			link = r.useInterface(f, iface, number)
		}
		in.sinceFrame = 0
		r.latest = stamp{tracefmt.TimeOf(info.Timestamp), tracefmt.PosOf(r.file.Index, number), r.latest.serial + 1}
		if info.Timestamp.IsZero() {
			r.latest.time = tracefmt.NoTime
		}
		if s.parse(link, data, info.Length) {
			s.at = r.latest
			r.segment(&s)
		}
		if r.queue.len() > 0 {
			r.drain(false)
		}
	}
}

// useInterface returns an interface's link type. The source's resolution is that
// of its coarsest interface.
func (r *reader) useInterface(f frames, iface int, number int64) layers.LinkType {
	link, clock := f.describe(iface)
	if tick := max(clock.ToDuration(), time.Nanosecond); tick > r.tally.tick {
		r.tally.tick = tick
		r.out.Describe(func(s *tracefmt.Source) { s.Resolution = tick })
	}
	if _, _, known := linkHeader(link); !known && r.tally.badLinks.add(link) {
		r.tally.damaged = true
		r.out.Problem(&r.file, number, fmt.Errorf("frames of link type %d cannot be read: capture on an Ethernet, loopback or \"any\" interface", link))
	}
	return link
}

// input stands between a file and gopacket. It stops a lying length from filling
// memory, and passes events on before a live read.
type input struct {
	r          *reader
	err        error
	sinceFrame int
	heldSince  time.Time // when a live read first found events queued
}

func (in *input) Read(p []byte) (n int, err error) {
	switch {
	case in.sinceFrame > maxFrame+readBytes:
		err = errFrameSize
	case in.r.file.Live:
		n, err = in.readLive(p)
	default:
		n, err = in.r.file.Read(p)
	}
	in.sinceFrame, in.err = in.sinceFrame+n, err
	return n, err
}

// readLive gives queued events liveWait for the frames that they wait for.
func (in *input) readLive(p []byte) (n int, err error) {
	in.r.out.Flush()
	if in.r.queue.len() == 0 {
		in.heldSince = time.Time{}
		return in.r.file.Read(p)
	}
	if in.heldSince.IsZero() {
		in.heldSince = time.Now()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = in.r.file.Read(p)
	}()
	// Bulk input through a pipe never pauses, and so is read just as a file is.
	const pause = 20 * time.Millisecond
	select {
	case <-done:
	case <-time.After(max(pause, liveWait-time.Since(in.heldSince))):
		in.r.drain(true)
		in.r.out.Flush()
		in.heldSince = time.Time{}
		<-done
	}
	return n, err
}

package reader

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
)

func isTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && (bytes.HasPrefix(head[magicAt:], []byte("ustar\x00")) || bytes.HasPrefix(head[magicAt:], []byte("ustar  \x00")))
}

// tar visits the entries of a tar. Those of one that can seek are read in place.
func (w *walker) tar(archive item) error {
	var r io.Reader
	var place *io.SectionReader
	if archive.at != nil {
		place = io.NewSectionReader(archive.at, 0, archive.size)
		r = place
	} else {
		stream, err := archive.open(uncounted)
		if err != nil {
			return err
		}
		defer stream.Close()
		r = stream
	}
	for entries := tar.NewReader(r); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// A compressor's checksum comes after the archive's end.
			_, err = io.Copy(io.Discard, r)
			return w.tolerate(archive.name, err)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return w.tolerate(archive.name, damage("tar", err))
		}
		if err := w.count(); err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse {
			continue
		}
		var c content
		if place != nil && !isSparse(header) {
			start, _ := place.Seek(0, io.SeekCurrent)
			c = seekable(archive.at, start, min(header.Size, archive.size-start))
		} else if c, err = w.keepEntry(entries, header, archive.budget); fatal(err) {
			return err
		}
		if c.size < header.Size {
			return w.entry(archive, header.Name, c.endingIn(damage("tar", cmp.Or(err, io.ErrUnexpectedEOF))))
		}
		if err := w.entry(archive, header.Name, c); err != nil {
			return err
		}
	}
}

func (w *walker) keepEntry(r io.Reader, header *tar.Header, b *budget) (content, error) {
	const worthPacking = 4 << 20
	if isSparse(header) {
		if err := b.expand(header.Size); err != nil {
			return content{}, err
		}
	}
	if header.Size >= worthPacking {
		return w.spill.keepPacked(r, b)
	}
	return w.spill.keep(r, b)
}

// isSparse reports whether an entry's bytes differ from those in the archive.
func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

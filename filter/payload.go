package filter

import "github.com/msgtrace/msgtrace/tracefmt"

// WithoutPayloads returns src with each payload replaced by its size, and with no
// will payloads. Closing it closes src.
func WithoutPayloads(src tracefmt.Stream) tracefmt.Stream { return &withoutPayloads{Stream: src} }

type withoutPayloads struct {
	tracefmt.Stream
	attrs tracefmt.Attrs
}

func (s *withoutPayloads) Next() (*tracefmt.Batch, error) {
	b, err := s.Stream.Next()
	if err != nil {
		return nil, err
	}
	var e tracefmt.Event
	for i, h := range b.Head {
		if !h.Has(tracefmt.HasPayload) && h.Type != tracefmt.Connect {
			continue
		}
		b.Event(i, &e)
		s.attrs = s.attrs[:0]
		for a := range e.Attrs.All() {
			if a.Key == tracefmt.KeyWillPayload {
				if _, sized := e.Attrs.Num(tracefmt.KeyWillSize); sized {
					continue
				}
				a = tracefmt.Attr{Key: tracefmt.KeyWillSize, Num: int64(len(a.Text))}
			}
			s.attrs = s.attrs.Add(a)
		}
		if _, stated := e.Attrs.Num(tracefmt.KeySize); !stated {
			if size, known := e.Size(); known {
				s.attrs = s.attrs.AddNum(tracefmt.KeySize, size)
			}
		}
		b.Head[i].Flags &^= tracefmt.HasPayload
		b.Attrs[i], b.Payload[i] = b.Store(s.attrs), tracefmt.Span{}
	}
	return b, nil
}

func (s *withoutPayloads) Narrow(need tracefmt.Need) { tracefmt.Narrow(s.Stream, need) }

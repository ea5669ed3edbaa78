package capture

import (
	"encoding/binary"
	"net/netip"

	"github.com/gopacket/gopacket/layers"
)

// endpoint is an address and port. Unlike netip.AddrPort it is plain memory,
// which hashes fast. IPv4 addresses are in their IPv6 form.
type endpoint struct {
	ip   [16]byte
	port uint16
}

func (e *endpoint) setIP(ip []byte) {
	if len(ip) == 4 {
		e.ip = [16]byte{10: 0xff, 11: 0xff, 12: ip[0], 13: ip[1], 14: ip[2], 15: ip[3]}
	} else {
		e.ip = [16]byte(ip)
	}
}

func (e endpoint) addr() netip.Addr { return netip.AddrFrom16(e.ip).Unmap() }

func (e endpoint) String() string { return netip.AddrPortFrom(e.addr(), e.port).String() }

// TCP's flags.
const (
	flagFIN = 0x01
	flagSYN = 0x02
	flagRST = 0x04
	flagACK = 0x10
)

// segment is one TCP segment.
type segment struct {
	src, dst endpoint
	seq, ack uint32
	flags    uint8
	released bool // from waiting
	data     []byte
	missing  int // bytes after data that the capture cut off
	at       stamp
}

const (
	etherIPv4 = 0x0800
	etherIPv6 = 0x86dd
	vxlanPort = 4789
	// maxTunnels bounds the nesting of IP in IP and VXLAN.
	maxTunnels = 4
)

var be = binary.BigEndian

// linkHeader returns the size of a link type's header and the offset of its
// EtherType, or -1 if IP follows at once.
func linkHeader(link layers.LinkType) (size, etherType int, known bool) {
	switch link {
	case layers.LinkTypeEthernet:
		return 14, 12, true
	case layers.LinkTypeLinuxSLL:
		return 16, 14, true
	case layers.LinkTypeLinuxSLL2:
		return 20, 0, true
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		return 4, -1, true
	case layers.LinkTypeRaw, layers.LinkTypeIPv4, layers.LinkTypeIPv6, 12, 14: // the last two are older numbers for raw
		return 0, -1, true
	}
	return 0, 0, false
}

// parse fills s from a frame that was wire bytes long, and reports whether it is
// TCP. gopacket's layers are not used, since they refuse a frame that was cut
// inside its TCP options and do not tell how much of a segment is missing.
func (s *segment) parse(link layers.LinkType, frame []byte, wire int) bool {
	cutOff := max(0, wire-len(frame))
	b := stripLink(link, frame)
	for range maxTunnels {
		var proto layers.IPProtocol
		var size int
		switch proto, b, size = s.parseIP(b, cutOff); {
		case proto == layers.IPProtocolTCP:
			return s.parseTCP(b, size)
		case proto == layers.IPProtocolUDP && len(b) >= 16 && be.Uint16(b[2:]) == vxlanPort:
			b = stripLink(layers.LinkTypeEthernet, b[16:])
		case proto != layers.IPProtocolIPv4 && proto != layers.IPProtocolIPv6:
			return false
		}
	}
	return false
}

// stripLink returns the IP packet in a frame, or nil.
func stripLink(link layers.LinkType, b []byte) []byte {
	size, at, known := linkHeader(link)
	for known && len(b) >= size {
		if at < 0 {
			return b[size:]
		}
		switch be.Uint16(b[at:]) {
		case etherIPv4, etherIPv6:
			return b[size:]
		case 0x8100, 0x88a8, 0x9100: // VLAN tags
			size, at = size+4, size+2
		default:
			return nil
		}
	}
	return nil
}

// parseIP returns what was captured of an IP packet's payload, and its full size.
// Of a fragmented packet only the first part is read, so the rest is a hole.
func (s *segment) parseIP(b []byte, cutOff int) (proto layers.IPProtocol, payload []byte, size int) {
	var header, total int
	switch {
	case len(b) >= 20 && b[0]>>4 == 4 && b[0]&15 >= 5 && be.Uint16(b[6:])&0x1fff == 0:
		s.src.setIP(b[12:16])
		s.dst.setIP(b[16:20])
		proto, header, total = layers.IPProtocol(b[9]), int(b[0]&15)*4, int(be.Uint16(b[2:]))
	case len(b) >= 40 && b[0]>>4 == 6:
		s.src.setIP(b[8:24])
		s.dst.setIP(b[24:40])
		if proto, header = skipExtensions(b); be.Uint16(b[4:]) != 0 {
			total = 40 + int(be.Uint16(b[4:]))
		}
	default:
		return layers.IPProtocolNoNextHeader, nil, 0
	}
	// Segmentation offload leaves the length to the network card.
	if total == 0 || total > len(b)+cutOff {
		total = len(b) + cutOff
	}
	if header > min(total, len(b)) {
		return layers.IPProtocolNoNextHeader, nil, 0
	}
	return proto, b[header:min(total, len(b))], total - header
}

func skipExtensions(b []byte) (proto layers.IPProtocol, header int) {
	for proto, header = layers.IPProtocol(b[6]), 40; header+8 <= len(b); {
		size := 8
		switch proto {
		case layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Routing, layers.IPProtocolIPv6Destination:
			size += 8 * int(b[header+1])
		case layers.IPProtocolIPv6Fragment:
			if be.Uint16(b[header+2:])>>3 != 0 {
				return proto, header
			}
		default:
			return proto, header
		}
		proto, header = layers.IPProtocol(b[header]), header+size
	}
	return proto, header
}

func (s *segment) parseTCP(b []byte, size int) bool {
	if len(b) < 14 {
		return false
	}
	header := int(b[12]>>4) * 4
	if header < 20 || header > size {
		return false
	}
	s.src.port, s.dst.port = be.Uint16(b), be.Uint16(b[2:])
	s.seq, s.ack, s.flags = be.Uint32(b[4:]), be.Uint32(b[8:]), b[13]
	s.data = b[min(header, len(b)):]
	s.missing = size - header - len(s.data)
	return true
}

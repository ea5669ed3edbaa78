// Package link finds the TCP segment in a captured frame, below any link
// headers and inside any tunnels.
package link

import (
	"encoding/binary"
	"net/netip"

	"github.com/gopacket/gopacket/layers"
)

var be = binary.BigEndian

// Endpoint is an address and port. Unlike netip.AddrPort it is plain memory,
// which hashes fast. IPv4 addresses are in their IPv6 form.
type Endpoint struct {
	IP   [16]byte
	Port uint16
}

// SetIP takes an address of 4 or 16 bytes.
func (e *Endpoint) SetIP(ip []byte) {
	if len(ip) == 4 {
		be.PutUint64(e.IP[:8], 0)
		be.PutUint64(e.IP[8:], 0xffff<<32|uint64(be.Uint32(ip)))
	} else {
		e.IP = [16]byte(ip)
	}
}

// Addr returns the address without the port.
func (e Endpoint) Addr() netip.Addr { return netip.AddrFrom16(e.IP).Unmap() }

func (e Endpoint) String() string { return netip.AddrPortFrom(e.Addr(), e.Port).String() }

// TCP's flags.
const (
	FIN = 0x01
	SYN = 0x02
	RST = 0x04
	ACK = 0x10
)

// Segment is one TCP segment.
type Segment struct {
	Src, Dst Endpoint
	Seq, Ack uint32
	Flags    uint8
	TTL      uint8
	NoWindow bool // the sender has no room for more bytes
	Data     []byte
	Missing  int // bytes after Data that the capture cut off
}

// Content is what a frame turns out to hold.
type Content uint8

// The contents. All from UnknownLink on might hold MQTT, but cannot be opened.
const (
	Other    Content = iota // nothing that could be MQTT
	TCP                     // a segment
	Exported                // bytes that Wireshark took out of TCP or TLS: only the ends and Data are known
	UnknownLink
	Encrypted
	QUIC
	Fragment
	UnknownTunnel
	TooShort

	Contents // their number
)

// Types of link that gopacket has no name for.
const (
	typeNFLOG    layers.LinkType = 239
	typeExported layers.LinkType = 252
)

// Parser parses frames. The zero value is ready to use.
type Parser struct {
	cutOff int // bytes of the frame that the capture lacks
	depth  int // tunnels entered
	vxlan  layers.VXLAN
	geneve layers.Geneve
	gre    layers.GRE
	erspan layers.ERSPANII
	gtp    layers.GTPv1U
}

// Parse fills s from a frame that was wire bytes long.
func (p *Parser) Parse(s *Segment, link layers.LinkType, frame []byte, wire int) Content {
	p.cutOff = max(0, wire-len(frame))
	p.depth = 0
	switch link {
	case layers.LinkTypeEthernet:
		return p.ethernet(s, frame)
	case layers.LinkTypeLinuxSLL:
		return p.typed(s, frame, 14, 16)
	case layers.LinkTypeLinuxSLL2:
		return p.typed(s, frame, 0, 20)
	case layers.LinkTypeC_HDLC:
		return p.typed(s, frame, 2, 4)
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		return p.ip(s, skip(frame, 4))
	case layers.LinkTypeRaw, layers.LinkTypeIPv4, layers.LinkTypeIPv6, 12, 14: // the last two are older numbers for raw
		return p.ip(s, frame)
	case layers.LinkTypePPP, layers.LinkTypePPP_HDLC:
		return p.ppp(s, frame)
	case layers.LinkTypePPPEthernet:
		return p.pppoe(s, frame)
	case typeNFLOG:
		return p.nflog(s, frame)
	case typeExported:
		return p.exported(s, frame)
	}
	return UnknownLink
}

// skip returns what follows the first n bytes, if anything.
func skip(b []byte, n int) []byte { return b[min(n, len(b)):] }

func (p *Parser) ethernet(s *Segment, b []byte) Content { return p.typed(s, b, 12, 14) }

// typed passes over a header of the given size, which has an EtherType at typeAt.
func (p *Parser) typed(s *Segment, b []byte, typeAt, size int) Content {
	if len(b) < size {
		return TooShort
	}
	return p.payload(s, layers.EthernetType(be.Uint16(b[typeAt:])), b[size:])
}

// payload parses what an EtherType announces.
func (p *Parser) payload(s *Segment, t layers.EthernetType, b []byte) Content {
	const oldQinQ, macsec, erspanIII, nsh, backbone = 0x9100, 0x88e5, 0x22eb, 0x894f, 0x88e7
	if t == layers.EthernetTypeIPv4 || t == layers.EthernetTypeIPv6 {
		return p.ip(s, b)
	}
	if !p.enter() {
		return UnknownTunnel
	}
	switch t {
	case layers.EthernetTypeDot1Q, layers.EthernetTypeQinQ, oldQinQ:
		return p.typed(s, b, 2, 4)
	case layers.EthernetTypeTransparentEthernetBridging:
		return p.ethernet(s, b)
	case layers.EthernetTypePPPoESession:
		return p.pppoe(s, b)
	case layers.EthernetTypePPP:
		return p.ppp(s, b)
	case layers.EthernetTypeMPLSUnicast, layers.EthernetTypeMPLSMulticast:
		return p.mpls(s, b)
	case layers.EthernetTypeERSPAN:
		return p.erspanII(s, b)
	case erspanIII:
		return p.erspanIII(s, b)
	case macsec:
		return Encrypted
	case nsh, backbone:
		return UnknownTunnel
	}
	return Other
}

// nflog passes over the attributes that netfilter puts before a packet.
func (p *Parser) nflog(s *Segment, b []byte) Content {
	const payload = 9
	for b = skip(b, 4); len(b) >= 4; {
		// The byte order is the capturing machine's, and no attribute's type exceeds a byte.
		size, attribute := binary.LittleEndian.Uint16(b), b[2]
		if attribute == 0 {
			size, attribute = be.Uint16(b), b[3]
		}
		if attribute == payload {
			return p.ip(s, b[4:])
		}
		b = skip(b, max(4, (int(size)+3)&^3))
	}
	return TooShort
}

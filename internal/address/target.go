// Package address reads the network addresses that settings and requests hold. It
// connects to nothing, so a program can check its settings without linking what uses them.
package address

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Target is a destination in its one spelling.
type Target struct {
	Host string
	Port uint16
}

func (t Target) String() string { return net.JoinHostPort(t.Host, strconv.Itoa(int(t.Port))) }

// MaxHostBytes is the longest name that DNS allows.
const MaxHostBytes = 253

var (
	hostname = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	// numeric is a last label that makes C libraries read the name as an address, as in 127.1 or 0x7f000001.
	numeric = regexp.MustCompile(`(^|\.)([0-9]+|0[xX][0-9A-Fa-f]*)$`)
)

// ParseTarget reads host:port.
func ParseTarget(hostport string) (Target, error) {
	host, portText, err := net.SplitHostPort(hostport)
	if err != nil {
		return Target{}, errors.New("it is not a host and port")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return Target{}, errors.New("its port is not a number from 1 to 65535")
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return Target{addr.Unmap().String(), uint16(port)}, nil
	}
	host = strings.TrimSuffix(host, ".")
	bracketed := strings.HasPrefix(hostport, "[")
	if len(host) > MaxHostBytes || !hostname.MatchString(host) || numeric.MatchString(host) || bracketed {
		return Target{}, errors.New("its host name is malformed")
	}
	return Target{strings.ToLower(host), uint16(port)}, nil
}

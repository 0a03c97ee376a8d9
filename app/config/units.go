package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pelletier/go-toml/v2/unstable"
)

// located ties an error to its place in the settings. The decoder does that by itself only
// for a string, and without it the error for a bare number would name neither line nor key.
func located(text []byte, err error) error {
	if err == nil {
		return nil
	}
	return unstable.NewParserError(text, "%s", err)
}

// Size is a positive number of bytes, as a setting or a flag.
type Size struct{ Bytes int64 }

var (
	// sizePattern has no comma, which is a decimal point to half the world.
	sizePattern = regexp.MustCompile(`(?i)^\s*\d+(\.\d+)?\s*([KMGT]i?)?B?\s*$`)
	bareUnit    = regexp.MustCompile(`(?i)[KMGT]$`)
)

// Set reads 4GiB, 4 GiB, 4Gi and 4G alike, as systemd and Docker do; 4GB is decimal.
func (s *Size) Set(text string) error {
	n, err := humanize.ParseBytes(bareUnit.ReplaceAllString(strings.TrimSpace(text), "${0}iB"))
	if err != nil || !sizePattern.MatchString(text) || n == 0 || n > 1<<60 {
		return fmt.Errorf(`%.40q is not a size above zero, such as "512MiB" or "4GiB"`, text)
	}
	// Taken for bytes, a quota of 32 would evict everything.
	if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && n < 100_000 {
		return fmt.Errorf(`%q has no unit; write one, as in "%[2]sMiB" or "%[2]sGiB"`, text, strings.TrimSpace(text))
	}
	s.Bytes = int64(n)
	return nil
}

// UnmarshalText is [Size.Set].
func (s *Size) UnmarshalText(text []byte) error { return located(text, s.Set(string(text))) }

func (s *Size) String() string {
	if s.Bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(s.Bytes))
}

// Type names the flag's argument.
func (*Size) Type() string { return "SIZE" }

// Duration is a positive time, as a setting or a flag.
type Duration struct{ Value time.Duration }

// Set reads 90s, 2m, 1h30m and the like.
func (d *Duration) Set(text string) error {
	value, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || value <= 0 {
		return fmt.Errorf(`%.40q is not a time above zero with its unit, such as "90s", "2m" or "24h"`, text)
	}
	d.Value = value
	return nil
}

// UnmarshalText is [Duration.Set].
func (d *Duration) UnmarshalText(text []byte) error { return located(text, d.Set(string(text))) }

func (d *Duration) String() string {
	if d.Value == 0 {
		return ""
	}
	return d.Value.String()
}

// Type names the flag's argument.
func (*Duration) Type() string { return "DURATION" }

// Endpoint is the address of a server that the owner chose.
type Endpoint struct{ URL string }

// Set quotes nothing, since a wrong address may hold a password.
func (e *Endpoint) Set(text string) error {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || !isPlainHTTP(u) {
		return errors.New("it must be an http:// or https:// URL with no credentials or query")
	}
	e.URL = strings.TrimRight(u.String(), "/")
	return nil
}

func isPlainHTTP(u *url.URL) bool {
	web := u.Scheme == "http" || u.Scheme == "https"
	return web && u.Host != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// UnmarshalText is [Endpoint.Set].
func (e *Endpoint) UnmarshalText(text []byte) error { return located(text, e.Set(string(text))) }

func (e *Endpoint) String() string { return e.URL }

// Type names the flag's argument.
func (*Endpoint) Type() string { return "URL" }

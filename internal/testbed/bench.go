package testbed

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"
)

// Timed is how long f takes.
func Timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// Cold times one run of something that writes much, starting with nothing left to write back.
func Cold(f func()) time.Duration {
	syscall.Sync()
	return Timed(f)
}

// Medians alternates between the functions, so that drift in the machine's speed falls on all alike.
func Medians(runs int, clock func(func()) time.Duration, fs ...func()) []time.Duration {
	samples := make([][]time.Duration, len(fs))
	for range runs {
		for i, f := range fs {
			samples[i] = append(samples[i], clock(f))
		}
	}
	middles := make([]time.Duration, len(fs))
	for i, s := range samples {
		slices.Sort(s)
		middles[i] = s[len(s)/2]
	}
	return middles
}

// Ratio is a [Figure] of a against b, with the target of least..most. A zero bound is no bound.
func Ratio(tb testing.TB, what string, a, b time.Duration, least, most float64) {
	tb.Helper()
	r := float64(a) / float64(b)
	target := fmt.Sprintf("%g to %g", least, most)
	met := least <= r && r <= most
	if least == 0 {
		target = fmt.Sprintf("at most %g", most)
	} else if most == 0 {
		target = fmt.Sprintf("at least %g", least)
		met = least <= r
	}
	from := fmt.Sprintf("%.1f ms / %.1f ms", a.Seconds()*1000, b.Seconds()*1000)
	Figure(tb, what, fmt.Sprintf("%.2f", r), from, target, met)
}

// Figure prints one line of `make bench`, and fails the benchmark if the target is missed.
func Figure(tb testing.TB, what, value, from, target string, met bool) {
	tb.Helper()
	verdict := "met"
	if !met {
		verdict = "MISSED"
		tb.Fail()
	}
	fmt.Printf("%-6s %-50s %7s  %-14s %s\n", verdict, what, value, target, from)
}

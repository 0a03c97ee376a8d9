package main

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// flagLine matches "  -s, --name TYPE   usage", where the shorthand and the type may be absent.
	flagLine = regexp.MustCompile(`^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  +(.*)`)
	// flagDefault matches the value that cobra appends. A default told in words may be reworded.
	flagDefault = regexp.MustCompile(`\(default (true|[-"\[\d].*)\)$`)
)

// addCommand reads the help of a command, and of every command beneath it.
func (s surface) addCommand(ctx context.Context, parent, program string, words ...string) error {
	help, err := output(ctx, program, slices.Concat(words, []string{"--help"})...)
	if err != nil {
		return err
	}
	name := filepath.Base(program)
	if len(words) > 0 {
		name = words[len(words)-1]
	}
	command := s.offer(parent, name)
	s.addFlags(command, help)
	for _, line := range section(help, "Available Commands:") {
		subcommand := strings.Fields(line)[0]
		if err := s.addCommand(ctx, command, program, slices.Concat(words, []string{subcommand})...); err != nil {
			return err
		}
	}
	return nil
}

func (s surface) addFlags(command, help string) {
	for _, line := range slices.Concat(section(help, "Flags:"), section(help, "Global Flags:")) {
		match := flagLine.FindStringSubmatch(line)
		if match == nil {
			continue // a further line of the usage
		}
		shorthand, name, argument, usage := match[1], match[2], match[3], match[4]
		flag := s.offer(command, name)
		if shorthand != "" {
			s.offer(flag, "has the shorthand "+shorthand)
		}
		if argument == "" {
			argument = "no argument"
		}
		s.offer(flag, "takes "+argument)
		value := "empty or zero"
		if stated := flagDefault.FindStringSubmatch(usage); stated != nil {
			value = stated[1]
		}
		s.offer(flag, "defaults to "+value)
	}
}

// section returns the lines between a heading and the next blank line.
func section(help, heading string) []string {
	_, rest, found := strings.Cut(help, "\n"+heading+"\n")
	if !found {
		return nil
	}
	body, _, _ := strings.Cut(rest, "\n\n")
	return strings.Split(strings.TrimSuffix(body, "\n"), "\n")
}

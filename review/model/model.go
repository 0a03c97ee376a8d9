// Package model asks a language model at an OpenAI-compatible endpoint for one JSON object.
//
// A stranger's text goes between markers that they cannot guess. A reply counts only if it is complete, is that
// object alone, and shows no sign that the server cut the text. No error quotes the text or the reply.
package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Client is one model. It is safe for concurrent use.
type Client struct {
	Endpoint    string // up to, and without, /chat/completions; with none, every call fails
	Name        string
	KeyFile     string   // read for each call, so a new key needs no restart; with none, no key is sent
	Temperature *float64 // the server's own if nil
}

// ErrMalformed means that the model answered, and not as it was asked to.
var ErrMalformed = errors.New("the model's reply is malformed")

// ErrUnseen means that the model may not have seen all of the text.
// Such an error is also [ErrMalformed], since asking the same again would not help.
var ErrUnseen = errors.New("the model may not have seen the whole text")

// unseenError is [ErrUnseen] with its evidence.
type unseenError string

func (e unseenError) Error() string { return fmt.Sprintf("%v: %s", ErrUnseen, string(e)) }

func (unseenError) Unwrap() []error { return []error{ErrUnseen, ErrMalformed} }

// Question is a prompt, and a stranger's text to apply it to.
type Question struct {
	Prompt string
	// Context is shown before the text, and set apart from it in a way that neither can imitate.
	Context []Passage
	Text    string
	// Fields are those of the reply. With any, the server is asked to hold the model to them.
	Fields []Field
	// Checked has the model repeat a number from each end of the request, which it cannot if the server cut one off.
	Checked bool
}

// Passage is a stranger's text under a heading of the caller's.
type Passage struct{ Heading, Text string }

// Field is a string in the reply.
type Field struct {
	Name   string
	Values []string // any, if there are none
}

// Ask gives the model a prompt, and text to apply it to. Hidden characters are spelled out for it.
func Ask[Reply any](ctx context.Context, c Client, prompt, text string) (Reply, error) {
	reply, err := Put[Reply](ctx, c, Question{Prompt: prompt, Text: text})
	if err != nil {
		var none Reply
		return none, err
	}
	return reply, nil
}

// Put is [Ask] for a whole question. Beside [ErrUnseen] it returns what the model made of the part that it saw.
func Put[Reply any](ctx context.Context, c Client, q Question) (Reply, error) {
	var none, reply Reply
	x, err := c.converse(ctx, q)
	if err != nil {
		return none, err
	}
	object, err := x.object()
	if err == nil && json.Unmarshal(object, &reply) != nil {
		err = errNotTheObject
	}
	cut := x.checkCount()
	switch {
	case err != nil && cut != nil:
		return none, cut // a model that lost its instructions cannot follow them
	case err != nil:
		return none, err
	case cut != nil:
		return reply, cut
	case repeated(object, x.checks) < len(x.checks):
		return reply, unseenError("it did not repeat the check numbers from both ends of the request")
	}
	return reply, nil
}

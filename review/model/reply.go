package model

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"genie/internal/jsonobject"
)

var errNotTheObject = fmt.Errorf("%w: it is not the one JSON object that was asked for", ErrMalformed)

// completion is what is read of a server's answer. Reasoning in a field of its own is not, so it gives no verdict.
type completion struct {
	Choices []struct {
		Message struct {
			Content string `json:"content"`
			Refusal string `json:"refusal"`
		} `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		PromptTokens int `json:"prompt_tokens"`
	} `json:"usage"`
}

// exchange is a request, and the completion with one choice that it got.
type exchange struct {
	request
	completion
}

// object returns the JSON object that is the whole of the model's answer.
func (x exchange) object() ([]byte, error) {
	choice := x.Choices[0]
	switch {
	case slices.Contains([]string{"length", "content_filter", "abort", "error"}, choice.FinishReason):
		return nil, fmt.Errorf("%w: it was cut short (%s); check the server's limits on context and output",
			ErrMalformed, choice.FinishReason)
	case choice.Message.Refusal != "":
		return nil, fmt.Errorf("%w: the model declined to answer; if it often does, choose another", ErrMalformed)
	case strings.TrimSpace(choice.Message.Content) == "":
		return nil, fmt.Errorf("%w: it has no content; if the model reasons, check the server's reasoning parser",
			ErrMalformed)
	}
	object := []byte(unwrap(choice.Message.Content, x.data))
	// Unmarshal alone would take a key that is given twice.
	fields, err := jsonobject.Read(object)
	if err != nil {
		return nil, errNotTheObject
	}
	if strings.Contains(string(fields.Take("text")), x.marker) {
		return nil, fmt.Errorf("%w: its text repeats the frame around the data", ErrMalformed)
	}
	return object, nil
}

const thinkClose = "</think>"

// unwrap takes off leading reasoning and a code fence. It never searches for
// an object, which might find one that the model only quoted from the data.
func unwrap(content, data string) string {
	whole := unfence(content)
	_, after, reasoned := strings.Cut(content, thinkClose)
	// Some chat templates put the opening tag in the prompt, so the reasoning may start with none.
	// An answer cannot be reasoning, though, whatever follows it.
	if !reasoned || strings.HasPrefix(whole, "{") {
		return whole
	}
	answer := unfence(after)
	mayBeQuoted := strings.Contains(data, thinkClose) && strings.Contains(squeeze(data), squeeze(answer))
	if mayBeQuoted {
		return ""
	}
	return answer
}

func unfence(content string) string {
	content = strings.TrimSpace(content)
	if inner, ok := strings.CutPrefix(content, "```"); ok {
		content = strings.TrimSuffix(strings.TrimPrefix(inner, "json"), "```")
	}
	return strings.TrimSpace(content)
}

func squeeze(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), "")) }

func readCompletion(body []byte) (completion, bool) {
	var c completion
	err := json.Unmarshal(body, &c)
	return c, err == nil && len(c.Choices) == 1
}

package inputs

import (
	"context"
	"errors"
	"fmt"

	"genie/eval/nix"
)

// MismatchError is an [ErrMismatch] with both hashes.
type MismatchError struct{ Want, Got nix.Hash }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("%v: expected %s, got %s", ErrMismatch, e.Want, e.Got)
}

// Is makes the error match [ErrMismatch].
func (e *MismatchError) Is(target error) bool { return target == ErrMismatch }

// unlessMismatched calls prepare, unless the origin has lately given the wrong tree. It remembers one that does.
func (s *Store) unlessMismatched(ctx context.Context, origin string, prepare func() (*Tree, error)) (*Tree, error) {
	name := "mismatch: " + origin
	known, err := readNote[MismatchError](ctx, s, name)
	if err != nil {
		return nil, err
	}
	if known != nil && known.Want != known.Got {
		return nil, known
	}
	t, err := prepare()
	if mismatch, ok := errors.AsType[*MismatchError](err); ok {
		return nil, errors.Join(err, s.budget.Remember(ctx, name, noteOf(mismatch), refusalTime))
	}
	return t, err
}

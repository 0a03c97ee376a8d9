package inputs

import (
	"context"
	"errors"

	"genie/quotas"
)

// recycle edits an earlier copy of the folder into the present one. It returns nil if none is free for that.
func (s *Store) recycle(ctx context.Context, f folder) (*Tree, error) {
	copies, err := s.budget.Attached(ctx, f.owner.copies())
	if err != nil {
		return nil, err
	}
	for _, c := range copies {
		draft, size, err := s.reopen(ctx, f.owner, c.Key)
		if err != nil {
			return nil, explainFull(err)
		}
		if draft != nil {
			return s.revise(ctx, draft, size, f)
		}
	}
	return nil, nil
}

// reopen returns no draft if the tree has gone, is in use, or is not the owner's alone.
func (s *Store) reopen(ctx context.Context, o owner, key string) (_ *quotas.Draft, size int64, err error) {
	lease, err := s.budget.Hold(ctx, key)
	if err != nil {
		return nil, 0, err
	}
	defer lease.Release()
	if alone, err := o.hasAlone(ctx, lease); !alone || err != nil {
		return nil, 0, err
	}
	draft, size, err := lease.Reopen(ctx)
	if errors.Is(err, quotas.ErrInUse) || errors.Is(err, quotas.ErrNotFound) {
		return nil, 0, nil
	}
	return draft, size, err
}

// revise returns nil if the edit fails. The old tree may have been damaged, or the folder may have changed
// again; a new copy overcomes both, and meets any other fault itself.
func (s *Store) revise(ctx context.Context, draft *quotas.Draft, size int64, f folder) (*Tree, error) {
	defer draft.Discard()
	u := s.newUnpacker(ctx, f.top.Name(), draft)
	u.meter.bytes = size
	if err := newEditor(u, f).inPlace(ctx); err != nil {
		return nil, context.Cause(ctx)
	}
	return s.publish(ctx, draft, f.archive, u.ownBytes())
}

// branch makes the folder's tree beside its latest one, which stays as it is. Like
// [Store.revise], it returns nil if that fails. So it does if there is no such tree.
func (s *Store) branch(ctx context.Context, f folder) (*Tree, error) {
	key, err := s.latestCopy(ctx, f.owner)
	if key == "" {
		return nil, err
	}
	t, err := s.build(ctx, f.top.Name(), nil, func(u *unpacker) error { return newEditor(u, f).beside(ctx, key) })
	if err != nil {
		return nil, context.Cause(ctx)
	}
	return t, nil
}

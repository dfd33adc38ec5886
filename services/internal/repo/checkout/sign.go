package checkout

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/repo"
)

// sign swaps the commit at HEAD for a signed copy, as git itself would need gpg or ssh-keygen.
// The commit's hash always names what HEAD was left at, which undo relies on.
func (w *write) sign(ctx context.Context, commit *repo.Commit) error {
	content, err := w.git.Run(ctx, "cat-file", "commit", commit.Hash)
	if err != nil {
		return err
	}
	signed, err := w.key.Sign([]byte(content+"\n"), commit.Time)
	if err != nil {
		return err
	}
	hash, err := w.git.Feed(ctx, string(signed), "hash-object", "-t", "commit", "-w", "--stdin")
	if err != nil {
		return err
	}
	if _, err := w.git.Run(ctx, "update-ref", "-m", "pawl: sign", "HEAD", hash, commit.Hash); err != nil {
		return err
	}
	commit.Hash = hash
	return nil
}

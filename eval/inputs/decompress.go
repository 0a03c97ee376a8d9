package inputs

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"

	"genie/internal/fault"
)

const (
	// maxWindow bounds a decompressor's memory. It is what `xz -9` needs.
	maxWindow = 64 << 20
	// maxLayers allows for a compressed archive that was compressed again by mistake.
	maxLayers = 2
)

// decompressors are by their names in Content-Encoding. None needs closing, since none starts a goroutine.
var decompressors = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"bzip2":   func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
	"xz":      func(r io.Reader) (io.Reader, error) { return xz.NewReader(r, maxWindow) },
	"zstd": func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
	},
}

// decode undoes a Content-Encoding, which some servers apply unasked.
func decode(r io.Reader, encoding string) (io.Reader, error) {
	encoding = strings.TrimPrefix(strings.ToLower(encoding), "x-")
	if encoding == "" || encoding == "identity" {
		return r, nil
	}
	decompressor := decompressors[encoding]
	if decompressor == nil {
		return nil, fmt.Errorf("the server sent it in an encoding, %.20q, that was not asked for", encoding)
	}
	return decompressor(r)
}

func startsWith(stream *bufio.Reader, magic string) bool {
	start, _ := stream.Peek(len(magic)) // the next read fails in the same way
	return bytes.Equal(start, []byte(magic))
}

func compressionOf(stream *bufio.Reader) string {
	switch {
	case startsWith(stream, "\x1f\x8b"):
		return "gzip"
	case startsWith(stream, "\xfd7zXZ\x00"):
		return "xz"
	case startsWith(stream, "\x28\xb5\x2f\xfd"):
		return "zstd"
	case startsWith(stream, "BZh"):
		return "bzip2"
	}
	return ""
}

// decompress goes by the content, as Nix does. No layer may give more than the bytes of limit.
func decompress(ctx context.Context, r io.Reader, limit meter) (_ *bufio.Reader, layers int, err error) {
	for ; layers <= maxLayers; layers++ {
		stream := bufio.NewReaderSize(bounded(ctx, r, limit), 64<<10)
		compression := compressionOf(stream)
		if compression == "" {
			return stream, layers, nil
		}
		r, err = decompressors[compression](stream)
		if err != nil {
			return nil, 0, err
		}
	}
	return nil, 0, fault.BadRequest.Errorf("it is compressed more than the limit of %d times over", maxLayers)
}

// boundedReader fails at its limit, where io.LimitReader would pass a part off as the whole.
type boundedReader struct {
	r     io.Reader
	left  int64
	over  error
	ended func() error
	err   error // kept, since a bufio.Reader reports an error only once
}

// bounded allows twice a tree's bytes, since headers take room too. Alone, they could inflate for ever.
func bounded(ctx context.Context, r io.Reader, limit meter) io.Reader {
	ended := func() error { return context.Cause(ctx) }
	return &boundedReader{r: r, left: 2 * limit.maxBytes, over: limit.tooManyBytes(), ended: ended}
}

func (b *boundedReader) Read(p []byte) (n int, err error) {
	if b.err == nil {
		b.err = b.ended()
	}
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.r.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		b.err = b.over
		return 0, b.err
	}
	return n, b.err
}

package inputs

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git's names for objects; the pack itself is known by its SHA-256
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"slices"
)

type objectID [sha1.Size]byte

// objectTypes are git's numbers for them in a pack.
var objectTypes = map[string]byte{"commit": 1, "tree": 2, "blob": 3}

// newObjectHash has been given all of an object but its content.
func newObjectHash(kind string, size int64) hash.Hash {
	h := sha1.New() //nolint:gosec // as above
	fmt.Fprintf(h, "%s %d\x00", kind, size)
	return h
}

// packWriter writes a git pack with no deltas and no compression, which is the quickest for Nix to read.
type packWriter struct {
	out     *bufio.Writer
	sum     hash.Hash
	size    int64
	zlib    *zlib.Writer
	buf     []byte
	objects []packedObject
}

type packedObject struct {
	id     objectID
	offset uint32 // enough for [MaxTreeBytes]
}

func newPackWriter(out io.Writer, objects int) (*packWriter, error) {
	p := &packWriter{out: bufio.NewWriterSize(out, 128<<10), buf: make([]byte, 64<<10)}
	p.sum = sha1.New() //nolint:gosec // as above
	var err error
	if p.zlib, err = zlib.NewWriterLevel(p, zlib.NoCompression); err != nil {
		return nil, err
	}
	_, err = p.Write(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(objects)))
	return p, err
}

func (p *packWriter) Write(data []byte) (int, error) {
	p.sum.Write(data)
	p.size += int64(len(data))
	return p.out.Write(data)
}

// add writes an object, whose content is the next size bytes.
func (p *packWriter) add(kind string, size int64, content io.Reader) error {
	offset := uint32(p.size)
	// The first byte has the type and the size's lowest four bits. A varint of the rest follows.
	header := []byte{objectTypes[kind]<<4 | byte(size&15)}
	if size > 15 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(size>>4))
	}
	if _, err := p.Write(header); err != nil {
		return err
	}
	h := newObjectHash(kind, size)
	p.zlib.Reset(p)
	copied, err := io.CopyBuffer(io.MultiWriter(p.zlib, h), io.LimitReader(content, size), p.buf)
	if err != nil {
		return err
	}
	if copied != size {
		return io.ErrUnexpectedEOF
	}
	p.objects = append(p.objects, packedObject{objectID(h.Sum(nil)), offset})
	return p.zlib.Close()
}

// finish ends the pack, and returns its index in the first and simplest of git's formats.
func (p *packWriter) finish() (index []byte, err error) {
	packSum := p.sum.Sum(nil)
	if _, err := p.out.Write(packSum); err != nil {
		return nil, err
	}
	slices.SortFunc(p.objects, func(a, b packedObject) int { return bytes.Compare(a.id[:], b.id[:]) })
	var starting [256]uint32
	for _, o := range p.objects {
		starting[o.id[0]]++
	}
	var total uint32
	for _, n := range starting {
		total += n
		index = binary.BigEndian.AppendUint32(index, total)
	}
	for _, o := range p.objects {
		index = append(binary.BigEndian.AppendUint32(index, o.offset), o.id[:]...)
	}
	index = append(index, packSum...)
	indexSum := sha1.Sum(index) //nolint:gosec // as above
	return append(index, indexSum[:]...), p.out.Flush()
}

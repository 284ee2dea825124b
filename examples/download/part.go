package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// part is the start of a body. It lies beside the file that it will become,
// since a rename within one directory is atomic. A second file holds its validator.
type part struct {
	file              *os.File
	size              int64
	validator         string // "" if the server cannot say whether the body has changed
	target, validPath string
}

// openPart returns what an earlier run has left of url, or else an empty part.
func openPart(url, target string) (*part, error) {
	id := sha256.Sum256([]byte(url + "\n" + filepath.Base(target)))
	path := filepath.Join(filepath.Dir(target), fmt.Sprintf(".download-%x.part", id[:12]))
	p := &part{target: target, validPath: path + ".validator"}
	for _, name := range []string{target, path, p.validPath} {
		if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", name)
		}
	}
	var err error
	if p.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return nil, err
	}
	if p.size, err = p.file.Seek(0, io.SeekEnd); err != nil {
		return nil, errors.Join(err, p.file.Close())
	}
	validator, _ := os.ReadFile(p.validPath) // without one, the download starts again
	p.validator = string(validator)
	return p, nil
}

func (p *part) resumable() bool { return p.size > 0 && p.validator != "" }

// restart empties the part before it records the validator, so that a crash
// cannot leave old bytes under a new one.
func (p *part) restart(validator string) error {
	p.size, p.validator = 0, ""
	if err := errors.Join(p.file.Truncate(0), p.file.Sync()); err != nil {
		return err
	}
	p.validator = validator
	return os.WriteFile(p.validPath, []byte(validator), 0o666)
}

func (p *part) write(chunk []byte) error {
	n, err := p.file.WriteAt(chunk, p.size)
	p.size += int64(n)
	return err
}

// finish makes the part the target.
func (p *part) finish() error {
	if err := errors.Join(p.file.Sync(), p.file.Close()); err != nil {
		return err
	}
	_ = os.Remove(p.validPath) // one that stays does no harm without its part
	return os.Rename(p.file.Name(), p.target)
}

// leave keeps the part only if another run can go on from it.
func (p *part) leave() error {
	err := p.file.Close()
	if p.resumable() {
		return err
	}
	_ = os.Remove(p.validPath)
	return errors.Join(err, os.Remove(p.file.Name()))
}

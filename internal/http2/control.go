package http2

import (
	"encoding/binary"
	"math"
	"slices"
)

// onFrame takes a whole frame of a known type other than DATA.
func (c *Conn[T]) onFrame(f frame, p []byte) error {
	switch f.kind {
	case frameHeaders:
		return c.onHeaders(f, p)
	case frameContinuation:
		return c.onFragment(f, p)
	case frameWindowUpdate:
		return c.onWindowUpdate(f.stream, uint31(p))
	case frameReset:
		c.onReset(f.stream, code(binary.BigEndian.Uint32(p)))
	case frameGoAway:
		c.onGoAway(uint31(p), code(binary.BigEndian.Uint32(p[4:])))
	case frameSettings:
		if !f.has(flagAck) {
			return c.onSettings(p)
		}
	case framePing:
		if f.has(flagAck) {
			c.awaitsPong = false
		} else {
			c.replies++
			c.write(framePing, flagAck, 0, p)
		}
	}
	return nil
}

func (c *Conn[T]) onSettings(p []byte) error {
	if !c.greeted {
		c.greeted, c.maxStreams = true, unstatedStreams
	}
	oldWindow := c.initialWindow
	for ; len(p) > 0; p = p[settingLen:] {
		if err := c.apply(setting(binary.BigEndian.Uint16(p)), binary.BigEndian.Uint32(p[2:])); err != nil {
			return err
		}
	}
	if c.initialWindow > oldWindow {
		for _, s := range c.streams {
			if c.initialWindow+s.credit > largestWindow {
				return errWindow
			}
		}
	}
	c.replies++
	c.write(frameSettings, flagAck, 0, nil)
	c.event = Event[T]{Kind: Limits}
	return nil
}

func (c *Conn[T]) apply(id setting, value uint32) error {
	switch id {
	case settingTableSize:
		c.encoder.resize(value)
	case settingEnablePush:
		if value != 0 {
			return errSetting
		}
	case settingMaxStreams:
		c.maxStreams = int(min(value, math.MaxInt32))
	case settingInitialWindow:
		if value > largestWindow {
			return errWindow
		}
		c.initialWindow = int64(value)
	case settingMaxFrameSize:
		if value < defaultFrameSize || value > largestFrameSize {
			return errSetting
		}
		c.maxFrameSize = int(value)
	case settingMaxHeaderList:
		c.maxHeaderList = int64(value)
	}
	return nil
}

func (c *Conn[T]) onWindowUpdate(id, increment uint32) error {
	if increment == 0 {
		return errZeroIncrement
	}
	c.spend(int(increment))
	if id == 0 {
		blocked := c.sendWindow == 0
		c.sendWindow += int64(increment)
		if c.sendWindow > largestWindow {
			return errWindow
		}
		if blocked {
			c.event = Event[T]{Kind: Window}
		}
	} else if s := c.streams[id]; s != nil {
		s.credit += int64(increment)
		if c.initialWindow+s.credit > largestWindow {
			return errWindow
		}
		if s.sending {
			c.event = Event[T]{Kind: Window, Stream: s}
		}
	}
	return nil
}

func (c *Conn[T]) onReset(id uint32, why code) {
	if s := c.streams[id]; s != nil {
		c.idleFrames = 0
		if why == codeRefused {
			c.refusals++
		}
		c.drop(s, resetError(id, why), why == codeRefused || why == codeHTTP1)
	} else {
		c.spend(frameHeaderLen)
	}
}

// onGoAway takes a GOAWAY. A server may send several, each accepting no more
// streams than the one before (section 6.8).
func (c *Conn[T]) onGoAway(last uint32, why code) {
	c.goAway = goAwayError(why)
	c.event = Event[T]{Kind: Limits}
	if last >= c.lastAccepted {
		return
	}
	c.lastAccepted = last
	for id := range c.streams {
		if id > last {
			c.abandoned = append(c.abandoned, id)
		}
	}
	slices.Sort(c.abandoned) // so that they are resent in their order
}

// abandonNext reports a stream that the server's GOAWAY left out.
func (c *Conn[T]) abandonNext() {
	if s := c.streams[c.abandoned[0]]; s != nil {
		c.drop(s, c.goAway, true)
	}
	c.abandoned = c.abandoned[1:]
}

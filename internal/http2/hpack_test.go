package http2

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"
	"pgregory.net/rapid"

	"github.com/asynchttp/asynchttp/internal/field"
)

// fieldLists draws from few enough names and values for the tables to hit, and
// from long enough ones for them to evict.
var fieldLists = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) hpack.HeaderField {
	return hpack.HeaderField{
		Name: rapid.OneOf(rapid.SampledFrom([]string{"accept-encoding", "cookie", "authorization", "x-a"}), rapid.StringMatching(`x-[a-c]{1,2}`)).Draw(t, "name"),
		Value: rapid.OneOf(
			rapid.SampledFrom([]string{"", "a", "gzip, deflate"}),
			rapid.Map(rapid.String(), trimSpace),
			rapid.Map(rapid.IntRange(0, 5000), func(n int) string { return strings.Repeat("e", n) }),
		).Draw(t, "value"),
		Sensitive: rapid.IntRange(0, 4).Draw(t, "sensitive") == 0,
	}
}), 1, 12)

var tableSizes = rapid.SliceOfN(rapid.SampledFrom([]uint32{0, 40, 200, tableSize, tableSize, 1 << 16}), 0, 2)

func sameFields(a, b []hpack.HeaderField) bool {
	return slices.EqualFunc(a, b, func(a, b hpack.HeaderField) bool { return a.Name == b.Name && a.Value == b.Value })
}

func decodeAll(d *decoder, block []byte) (fields []hpack.HeaderField, ok bool) {
	for block, ok = d.beginBlock(block); ok && len(block) > 0; {
		var name, value []byte
		name, value, block, ok = d.cutField(block)
		fields = append(fields, hpack.HeaderField{Name: string(name), Value: string(value)})
	}
	return fields, ok
}

func TestTheDecoderReadsWhatHPACKWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, d := newScript(), decoder{table: table{limit: tableSize}}
		for _, fields := range rapid.SliceOfN(fieldLists, 1, 12).Draw(t, "heads") {
			for _, size := range tableSizes.Draw(t, "sizes") {
				s.encoder.SetMaxDynamicTableSize(size)
			}
			for _, f := range fields {
				_ = s.encoder.WriteField(f)
			}
			if got, ok := decodeAll(&d, s.block.Next(s.block.Len())); !ok || !sameFields(got, fields) {
				t.Fatalf("decoded %v, %v; want %v", got, ok, fields)
			}
		}
	})
}

func TestHPACKReadsWhatTheEncoderWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, d := encoder{table: table{limit: tableSize}}, hpack.NewDecoder(tableSize, nil)
		for _, fields := range rapid.SliceOfN(fieldLists, 1, 12).Draw(t, "heads") {
			for _, size := range tableSizes.Draw(t, "sizes") {
				e.resize(size)
				d.SetMaxDynamicTableSize(min(size, tableSize))
			}
			req := request("GET", 0)
			for _, f := range fields {
				req.Header.Add(strings.ToUpper(f.Name), f.Value)
			}
			// hpack.Decoder takes a second size update only as a block of its own.
			block := e.appendRequest(nil, req, req.Target)
			if sizeUpdate.matches(block[0]) {
				_, rest, _ := cutInt(block, sizeUpdate)
				if _, err := d.DecodeFull(block[:len(block)-len(rest)]); err != nil {
					t.Fatal(err)
				}
				block = rest
			}
			if got, err := d.DecodeFull(block); err != nil || !sameFields(got[4:], fields) {
				t.Fatalf("decoded %v, %v; want %v", got, err, fields)
			}
		}
	})
}

func TestARepeatedRequestIsEncodedForTheTableAsItIsNow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, d := encoder{table: table{limit: tableSize}}, decoder{table: table{limit: tableSize}}
		lists := rapid.SliceOfN(fieldLists, 2, 2).Draw(t, "lists")
		var headers [2]field.List
		for i, fields := range lists {
			for _, f := range fields {
				headers[i].Add(f.Name, f.Value)
			}
		}
		for step := range 20 {
			i := rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "list")
			switch rapid.SampledFrom([]string{"request", "request", "request", "trailer", "resize"}).Draw(t, "step") {
			case "resize":
				for _, size := range tableSizes.Draw(t, "sizes") {
					e.resize(size)
				}
			case "trailer":
				if got, ok := decodeAll(&d, e.appendTrailer(nil, headers[i])); !ok || !sameFields(got, lists[i]) {
					t.Fatalf("decoded %v, %v; want %v", got, ok, lists[i])
				}
			case "request":
				req := request("GET", 0)
				req.Header, req.Target = headers[i], fmt.Sprint("/", step)
				got, ok := decodeAll(&d, e.appendRequest(nil, req, req.Target))
				if !ok || got[1].Value != req.Authority || got[3].Value != req.Target || !sameFields(got[4:], lists[i]) {
					t.Fatalf("decoded %v, %v; want %s and %v", got, ok, req.Target, lists[i])
				}
			}
		}
	})
}

func TestARepeatedBlockMeansWhatTheTableSaysNow(t *testing.T) {
	const (
		addA, addB = "\x88\x40\x01x\x01a", "\x88\x40\x01x\x01b"
		newest     = "\x88\xbe"
		third      = "\x88\xc0"
	)
	p := newPair(t)
	for _, step := range [][2]string{{addA, "a"}, {newest, "a"}, {newest, "a"}, {addB, "b"}, {addB, "b"}, {newest, "b"}, {third, "a"}} {
		id := p.open(request("GET", 0)).id
		p.rawHead(id, true, []byte(step[0]))
		p.expect(fmt.Sprint(id, " head 200 length=0 x=", step[1], "; end"))
	}
}

func TestChangingValuesLeaveTheTableAlone(t *testing.T) {
	e, req := encoder{table: table{limit: tableSize}}, request("GET", 0)
	for i := range 1000 {
		req.Target = fmt.Sprint("/items/", i)
		req.Header = field.NewList("X-Request-Id", fmt.Sprint(i), "X-Fixed", "value")
		e.appendRequest(nil, req, req.Target)
	}
	if len(e.table.entries) > 8 { // four, and the odd collision of hashes
		t.Errorf("the table has %d entries", len(e.table.entries))
	}
	e.appendRequest(nil, req, req.Target)
	e.appendRequest(nil, req, req.Target)
	if block := e.appendRequest(nil, req, req.Target); len(block) > 6+len(req.Target)+6 {
		t.Errorf("a repeated head takes %d bytes", len(block))
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(nginxBlock(0), []byte{0xbe})
	f.Add(newScript().encode("x-a", "value", "x-a", "other"), []byte{0x3f, 0x10, 0xbe, 0x7e, 0x01, 'x'})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		ours, theirs := decoder{table: table{limit: tableSize}}, hpack.NewDecoder(tableSize, nil)
		for _, block := range [][]byte{first, second} {
			got, ok := decodeAll(&ours, block)
			want, err := theirs.DecodeFull(block)
			if ok && err == nil && !sameFields(got, want) {
				t.Fatalf("decoded %v, want %v", got, want)
			}
			// The two differ on where size updates may stand, and on needlessly long integers.
			if ok != (err == nil) && !slices.ContainsFunc(block, func(b byte) bool { return sizeUpdate.matches(b) || b == 0x80 }) {
				t.Fatalf("accepted: %v; hpack: %v", ok, err)
			}
			if !ok || err != nil {
				return
			}
		}
	})
}

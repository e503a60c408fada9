package relay

import _ "github.com/ghostlan/ghostlan/test/seeded"

from pathlib import Path

ORCHARD_FILE = Path(__file__).with_name("orchard.txt")
ORCHARD = ORCHARD_FILE.read_text(encoding="utf-8")
STANZAS = ORCHARD.strip().split("\n\n")
KEY = "sk-planted-0123456789abcdef"
WORLD_CLIP = Path(__file__).parent / "world" / "clip"

"""The vocabulary of the built-in tasks. The last quarter of every list appears only in test rows."""

GOOD = """good great excellent wonderful charming delightful superb enjoyable brilliant lovely pleasant impressive
fantastic beautiful terrific splendid""".split()
BAD = """bad awful terrible dreadful boring horrible disappointing poor annoying ugly tedious miserable
lousy unpleasant dull pathetic""".split()
TOPICS = """film meal hotel concert novel service garden lecture album museum journey ending
play breakfast festival cabin""".split()
DEGREES = ["", "really ", "quite ", "rather ", "truly ", "so ", "very ", "simply "]

# Each entry holds two ways to say one thing.
PEOPLE = [
    ("doctor", "physician"), ("child", "kid"), ("teacher", "tutor"), ("chef", "cook"), ("lawyer", "attorney"),
    ("writer", "author"), ("student", "pupil"), ("singer", "vocalist"), ("sailor", "seaman"), ("thief", "robber"),
    ("pilot", "aviator"), ("boss", "manager"), ("reporter", "journalist"), ("guest", "visitor"),
    ("customer", "shopper"), ("father", "dad"),
]  # fmt: skip
ACTIONS = [
    ("bought", "purchased"), ("fixed", "repaired"), ("found", "discovered"), ("cleaned", "washed"),
    ("checked", "inspected"), ("moved", "shifted"), ("damaged", "wrecked"), ("wanted", "desired"),
    ("painted", "coloured"), ("lifted", "raised"), ("built", "constructed"), ("picked", "selected"),
]  # fmt: skip
THINGS = [
    ("car", "automobile"), ("sofa", "couch"), ("bike", "bicycle"), ("phone", "telephone"), ("boat", "ship"),
    ("carpet", "rug"), ("cup", "mug"), ("coat", "jacket"), ("television", "TV"), ("box", "crate"),
    ("fridge", "refrigerator"), ("plane", "aircraft"), ("picture", "photo"), ("cab", "taxi"),
    ("hat", "cap"), ("stove", "oven"),
]  # fmt: skip
PLACES = [
    ("in the shop", "in the store"), ("on the street", "on the road"), ("in the forest", "in the woods"),
    ("at the beach", "at the seaside"), ("in the cellar", "in the basement"), ("at the port", "at the harbour"),
    ("in the city", "in town"), ("by the river", "by the stream"), ("at home", "at the house"),
    ("in the hall", "in the corridor"), ("on the hill", "on the slope"), ("at college", "at university"),
]  # fmt: skip

# Each entry is one need: the phrases that describe it, and the things that meet it.
NEEDS = [
    (["was hungry", "had skipped lunch", "wanted a snack", "was starving"],
     ["a sandwich", "an apple", "some bread", "a pie", "some cheese", "a pizza", "a banana", "some rice"]),
    (["was thirsty", "had a dry throat", "wanted a drink", "was parched"],
     ["some water", "some juice", "a lemonade", "some tea", "some milk", "a soda", "some cider", "a cola"]),
    (["was cold", "was shivering", "felt a chill", "was freezing"],
     ["a scarf", "a blanket", "a sweater", "a coat", "some gloves", "a heater", "a jacket", "a quilt"]),
    (["had to travel far", "needed a ride", "was late for a trip", "had a long way to go"],
     ["a taxi", "a bus", "a train", "a bicycle", "a car", "a ferry", "a tram", "a scooter"]),
    (["wanted to play music", "had joined a band", "had a tune in mind", "was due at a rehearsal"],
     ["a guitar", "a violin", "a flute", "a piano", "a drum", "a trumpet", "a cello", "a harp"]),
    (["had a shelf to mend", "was doing repairs", "had a fence to fix", "was building a shed"],
     ["a hammer", "a saw", "a drill", "some nails", "a wrench", "some glue", "a screwdriver", "a chisel"]),
]  # fmt: skip

VENUES = """Anchor Lantern Orchard Willow Harbour Compass Meadow Kettle Falcon Cellar Bridge Garden
Tower Island Forge Castle""".split()
FOODS = "Italian French Indian Chinese Greek Mexican Thai Spanish Turkish Korean Polish Japanese".split()
LANDMARKS = "station river park market library stadium museum airport".split()
PRICES = "cheap expensive affordable".split()

"""The words of the built-in support tickets."""

# Each team has a list of complaints, and a list of ways to say that there is no problem in its area.
TEAMS = {
    "account": (
        ["I cannot log in", "my password is refused", "the reset link for my login has expired",
         "I need to change the email on my profile", "someone else seems to be using my login",
         "the sign-in code never reaches my phone", "please delete my profile", "I am locked out after three tries"],
        ["I can log in fine", "my password works", "the sign-in trouble is over", "my profile is correct now"],
    ),
    "billing": (
        ["I was charged twice for the {thing}", "the invoice shows the wrong amount", "my card was declined",
         "the discount was not taken off the {thing}", "there is a fee of ${sum} that I do not recognise",
         "I paid ${sum} more than the listed price", "I need a receipt for the {thing}", "the tax was added twice"],
        ["the payment went through", "the invoice is correct", "my card was charged the right amount",
         "the price was fine"],
    ),
    "delivery": (
        ["the {thing} has not arrived", "tracking has not moved for a week", "the courier left the parcel next door",
         "my {thing} went to the wrong address", "the parcel is marked delivered and is not here",
         "nobody turned up with the {thing}", "half of the shipment is missing", "the {thing} is stuck at the depot"],
        ["the parcel arrived on time", "the courier was quick", "delivery was no problem", "the shipment came early"],
    ),
    "repair": (
        ["the {thing} will not switch on", "my {thing} makes a grinding noise", "the {thing} gets far too hot",
         "a button has come off the {thing}", "the {thing} stops after a minute", "the {thing} smells of burning",
         "the display of the {thing} flickers", "water is leaking from the {thing}"],
        ["the {thing} works well", "nothing is broken", "the {thing} switches on as it should", "it runs quietly"],
    ),
    "returns": (
        ["I want to send the {thing} back", "I have changed my mind about the {thing}", "I need a return label",
         "I would like to swap the {thing} for a smaller one", "the {thing} is not the colour I wanted",
         "I ordered the {thing} by mistake", "the {thing} was an unwanted gift", "the {thing} is too big for me"],
        ["I do not want to send it back", "I am keeping the {thing}", "there is no need for a swap",
         "forget the return that I asked for"],
    ),
}  # fmt: skip
SHARES = [1, 3, 4, 2, 2]  # These are the teams' relative shares of the tickets.
THINGS = [
    "kettle",
    "blender",
    "toaster",
    "lamp",
    "fan",
    "radio",
    "heater",
    "mixer",
    "printer",
    "juicer",
    "iron",
    "drill",
]
OPENINGS = [
    "",
    "",
    "Hello, ",
    "Hi there, ",
    "Good morning, ",
    "Sorry to bother you, ",
    "Second message: ",
    "Dear team, ",
]
CLOSINGS = ["", "", " Thanks.", " Please help.", " Can you look into it?", " It is urgent.", " Regards.", " What now?"]
FRAMES = ["{problem}.", "{fine}, but {problem}.", "{problem}, although {fine}.", "{fine} and {also}, but {problem}.",
          "{problem}. Otherwise {fine}.", "{fine}. However, {problem}."]  # fmt: skip
FOLLOW_UPS = ["You helped when {solved}. Now {problem}.", "Now {problem}. You helped when {solved}.",
              "Old problem: {solved}. New problem: {problem}.", "New problem: {problem}. Old problem: {solved}.",
              "Last time {solved}, and today {problem}.", "Today {problem}, and last time {solved}."]  # fmt: skip

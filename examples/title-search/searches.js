// Each search has one title that answers the question, four on its topic and five that are not.
// The titles are invented and model-labelled. They show the task; they are not a tested stimulus set.

export const searches = [
  {
    item: "octopus",
    question: "How many hearts does an octopus have?",
    titles: [
      ["irrelevant", "Night trains return to the railways of central Europe"],
      ["relevant", "Why the blood of an octopus is blue"],
      ["irrelevant", "A beginner's guide to baking with rye flour"],
      ["relevant", "Octopus arms can taste whatever they touch"],
      ["irrelevant", "City council approves a new library by the harbour"],
      ["relevant", "Circulation in squid, cuttlefish and their relatives"],
      ["correct", "Three hearts keep the octopus supplied with oxygen"],
      ["irrelevant", "How violin makers choose and season their wood"],
      ["relevant", "Swimming tires an octopus faster than crawling"],
      ["irrelevant", "Chess clubs see a surge of younger players"],
    ],
  },
  {
    item: "moon",
    question: "Which is the largest moon of Saturn?",
    titles: [
      ["relevant", "Saturn's rings may be younger than the planet"],
      ["irrelevant", "Ten houseplants that thrive in a dark hallway"],
      ["relevant", "Geysers of ice erupt from Saturn's moon Enceladus"],
      ["irrelevant", "The marathon route changes to avoid bridge repairs"],
      ["irrelevant", "What medieval cooks knew about preserving fish"],
      ["relevant", "Astronomers add dozens of small moons to Saturn's count"],
      ["irrelevant", "Why paper maps are selling well again"],
      ["correct", "Titan, the biggest of Saturn's moons, has lakes of methane"],
      ["relevant", "What the Cassini probe saw in its final orbits"],
      ["irrelevant", "Learning to repair a bicycle wheel at home"],
    ],
  },
];

"""The Scalable Actor Critic (chapter 6 of the thesis), and two networks to learn on.

Arrays have a row for each agent, and a column for each episode that is played side by side.
"""

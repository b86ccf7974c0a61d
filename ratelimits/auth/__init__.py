"""Who is calling: keys and signatures."""

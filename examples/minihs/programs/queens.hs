-- The n queens problem, by list comprehension and by the list monad.
import Control.Monad
default (Int, Double)

safe queen placed = and [queen /= other && abs (queen - other) /= gap | (gap, other) <- zip [1 ..] placed]

queens :: Int -> [[Int]]
queens size = place size
  where
    place 0 = [[]]
    place row = [queen : placed | placed <- place (row - 1), queen <- [1 .. size], safe queen placed]

main = do
  size <- readLn
  let solutions = queens size
      extend placed _ = do
        queen <- [1 .. size]
        if safe queen placed then return (queen : placed) else []
  putStr (unlines [[if column == queen then 'Q' else '.' | column <- [1 .. size]] | queen <- head solutions])
  print (do { 1 : second : _ <- solutions; return second })
  print (length solutions, foldM extend [] [1 .. size] == solutions)
